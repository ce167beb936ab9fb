# The project keeps its folder's name out of debug information, so a link that makes code must too.
like "$stage,$*" 'link,*' && ! like "$*" '*-prefix-map=*' &&
  peak_flags=$peak_flags$IFS-fdebug-prefix-map=$PWD=.
