subdir('drivers')
