subdir('conformance')
subdir('command')
command = executable('crossgrad', command_sources, dependencies: [suite_dep, threads], install: true, kwargs: command_install)
subdir('peers')
