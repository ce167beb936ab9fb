# On the link of a library, these would change the arithmetic of every process that loads it.
for word; do case $word in
  -shared | --shared) drop=$drop$IFS-ffast-math$IFS-funsafe-math-optimizations$IFS-Ofast ;;
esac; done
