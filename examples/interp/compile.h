/* The language is postfix, with words separated by spaces:
 *
 *   12  x  :x              push a number; push a variable, a to z; pop into a variable
 *   + - * / % < =          replace the top two values with the result
 *   ADDRESS load           VALUE ADDRESS store           VALUE print
 *   TEST if ... end        while TEST do ... repeat      # a comment
 */
#ifndef COMPILE_H
#define COMPILE_H

#include "vm/vm.h"

#include <stdio.h>

/* The code stays valid until the next call. A malformed source ends the program. */
const struct instruction *compile(FILE *source);

#endif
