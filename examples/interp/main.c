/* Compiles each program to bytecode and runs it. Memory carries over from one to the next, so a
 * program can prepare another's data. compile.h describes the language. */
#include "compile.h"

int main(int argc, char **argv)
{
    if (argc < 2)
        vm_fail("usage: interp PROGRAM...");
    for (int i = 1; i < argc; i++) {
        FILE *source = fopen(argv[i], "r");
        if (!source) {
            perror(argv[i]);
            return 1;
        }
        const struct instruction *code = compile(source);
        fclose(source);
        vm_run(code);
    }
    return 0;
}
