/* The files that the build writes from the tables of commands and options. Each goes to stdout. */
#ifndef MINNOW_MANUAL_H
#define MINNOW_MANUAL_H

void print_man_page(void);
void print_bash_completion(void);
void print_zsh_completion(void);

#endif
