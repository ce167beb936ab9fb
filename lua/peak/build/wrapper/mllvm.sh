# Under link-time optimisation the link makes the code, and Clang hands it no -mllvm option.
last=''
[ "$stage" = link ] && like "$*$peak_flags" '*-flto*' && ! like "$drop" '*-flto*' &&
  for word in $peak_flags; do
    [ "$last" != -mllvm ] || peak_flags=$peak_flags$IFS-Wl,-plugin-opt=$word
    last=$word
  done
