subdir('command')
subdir('conformance/check')
subdir('drivers')
