# A command that chooses its own instructions gets none from peak.
for word; do like "$IFS$peak_usual$IFS" "*$IFS$word$IFS*" || case $word in
  -march=* | -mcpu=* | -m*sse* | -m*avx* | -m*fma*) drop="$drop$IFS-m[!l]*$IFS-ml[!l]*" ;;
esac; done
