foreach name : ['counting', 'hypergeometric']
  modules += {name: [files(name + '.pyx'), []]}
endforeach
