skip = find_program('skip')

subdir('unit')
subdir('fuzz')
subdir('guest')
subdir('package')
subdir('command')
subdir('conformance/check')
subdir('drivers')
