# What a newcomer meets first: the headers, the README's program, and the examples.
test('headers', find_program('headers.sh'), args: meson.project_source_root() / 'include', suite: 'package')

readme = files('../../README.md')
readme_source = custom_target(output: 'readme.c', input: readme, command: [find_program('fenced.sh'), 'c', '@INPUT@'], capture: true)
readme_program = executable('readme', readme_source, dependencies: crossgrad_dep)
test('readme', find_program('prints.sh'), args: [readme_program, readme], suite: 'package')

examples = {
  'mask_token': [mask_token, readme],
  'gradient_penalty': [gradient_penalty],
  'language_model': [language_model, readme],
}
foreach backend : ['cpu', 'opencl', 'cuda']
  foreach name, arguments : examples
    test(f'@name@ on @backend@', find_program('examples.sh'), args: [command, backend, arguments], suite: 'package', timeout: 300)
  endforeach
endforeach
test('texts', find_program('texts.sh'), args: [language_model, readme], suite: 'package', timeout: 300)

static_library('released', '../abi/released.c', include_directories: public_include)
