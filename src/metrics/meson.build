foreach name : []
  modules += {name: [files(name + '.pyx'), []]}
endforeach
