foreach name : ['counting', 'hashing', 'hypergeometric']
  modules += {name: [files(name + '.pyx'), []]}
endforeach
