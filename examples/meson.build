subdir('plugin')

mask_token = executable('mask_token', 'mask_token.c', dependencies: [crossgrad_dep, libm])
gradient_penalty = executable('gradient_penalty', 'gradient_penalty.c', dependencies: crossgrad_dep)
