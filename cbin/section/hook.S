/* Stands between a caller and a section, whatever the section's signature (x86-64 System V).
 * The section is called with the stack as its caller left it, so arguments in memory stay in place;
 * the return address waits in the run time. */
#define FUNCTION(name) .weak name; .hidden name; .type name, @function; name:

    .text
/* %r11 points to the section's `struct hook`. */
FUNCTION(peak_section_enter)
    push %rbp
    mov %rsp, %rbp
    .irp register, rdi, rsi, rdx, rcx, r8, r9, rax, r10
    push %\register
    .endr
    and $-16, %rsp
    mov %r11, %rdi
    lea 8(%rbp), %rsi
    call peak_section_begin
    mov %rax, %r11
    test %rdx, %rdx
    lea -64(%rbp), %rsp
    .irp register, r10, rax, r9, r8, rcx, rdx, rsi, rdi, rbp
    pop %\register
    .endr
    jnz 1f
    jmp *%r11
1:  add $8, %rsp
    call *%r11
FUNCTION(peak_section_returned)
    sub $8, %rsp
    push %rbp
    mov %rsp, %rbp
    push %rax
    push %rdx
    and $-16, %rsp
    lea 8(%rbp), %rdi
    call peak_section_end
    mov -8(%rbp), %rax
    mov -16(%rbp), %rdx
    leave
    ret

/* The only place from which a re-executing child may enter the kernel. */
FUNCTION(peak_section_syscall)
    mov %rdi, %rax
    mov %rsi, %rdi
    mov %rdx, %rsi
    mov %rcx, %rdx
    mov %r8, %r10
    mov %r9, %r8
    mov 8(%rsp), %r9
2:  syscall
FUNCTION(peak_section_after_syscall)
    ret

FUNCTION(peak_section_sigreturn)
    mov $15, %eax
    jmp 2b

/* Calls the function in %rsi on the stack whose top is %rdi. */
FUNCTION(peak_section_switch)
    mov %rdi, %rsp
    call *%rsi
    ud2

    .section .note.GNU-stack, "", @progbits
