foreach name : ['assignment', 'counting', 'hashing', 'hypergeometric']
  modules += {name: [files(name + '.pyx'), []]}
endforeach
