subdir('plugin')
