subdir('conformance')
subdir('command')
subdir('peers')
