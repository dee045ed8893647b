modules += {'sparse_means': [files('sparse_means.pyx'), []]}

foreach isa, flags : instruction_sets
  foreach name : ['given', 'panels', 'sweeps']
    modules += {name + '_' + isa: [files(name + '.pyx'), flags + inline]}
  endforeach
endforeach
