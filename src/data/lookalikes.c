/* ARFF declares itself. FANN and libsvm do not, so every line in the head must fit the format. */
#include "data/lookalikes.h"

#include "data/content.h"

#include <stdlib.h>

#define DIGITS "0123456789"
#define NUMBER DIGITS "+-.eE"
#define BLANKS " \t"
#define BREAKS "\r\n"

/* ---- Lines and words ---- */

typedef struct {
  const char *next;
  const char *comments; /* the characters that start one */
  bool whole;           /* the file ends where the head does */
} Scanner;

static Scanner start(const Stream *file, const char *comments) {
  const char *text = (const char *)file->head;
  return (Scanner){.next = text + (starts_with(text, "\ufeff") ? strlen("\ufeff") : 0),
                   .comments = comments,
                   .whole = file->head_size < HEAD_SIZE};
}

/* Steps over the next word of the line and returns its length, or 0 at the line's end. A word that
 * the end of the head may have cut is left out. */
static size_t take_word(Scanner *scanner, const char **word) {
  *word = scanner->next + strspn(scanner->next, BLANKS);
  bool comment = **word && strchr(scanner->comments, **word);
  size_t length = strcspn(*word, comment ? BREAKS : BLANKS BREAKS);
  scanner->next = *word + length;
  return comment || (!*scanner->next && !scanner->whole) ? 0 : length;
}

/* From the end of a line, moves to the next that has a word, if there is one. */
static bool find_line(Scanner *scanner) {
  for (const char *word; *scanner->next;) {
    scanner->next += strspn(scanner->next, BREAKS);
    Scanner ahead = *scanner;
    if (take_word(&ahead, &word))
      return true;
    *scanner = ahead;
  }
  return false;
}

/* ---- ARFF: comments, and then "@relation NAME" ---- */

bool mn_is_arff(const Stream *file) {
  Scanner scanner = start(file, "%");
  const char *word;
  return find_line(&scanner) && take_word(&scanner, &word) == strlen("@relation") &&
         mn_opens_with(word, "@relation");
}

/* ---- FANN: "PAIRS INPUTS OUTPUTS", and then a line of each in turn ---- */

bool mn_is_fann(const Stream *file) {
  Scanner scanner = start(file, "");
  const char *word;
  size_t counts[3], length, lines = 0;
  find_line(&scanner);
  for (size_t i = 0; i < COUNT(counts); i++) {
    length = take_word(&scanner, &word);
    if (!length || strspn(word, DIGITS) != length)
      return false;
    counts[i] = strtoull(word, NULL, 10);
  }
  if (take_word(&scanner, &word))
    return false;
  for (; find_line(&scanner); lines++) {
    size_t numbers = 0;
    for (; (length = take_word(&scanner, &word)); numbers++)
      if (strspn(word, NUMBER) != length)
        return false;
    size_t wanted = counts[1 + lines % 2];
    bool cut = !*scanner.next && !scanner.whole;
    if (numbers > wanted || (numbers < wanted && !cut))
      return false;
  }
  /* A table of three columns may start with "N 3 3", so there the lines must add up too. */
  if (counts[1] != COUNT(counts) || counts[2] != COUNT(counts))
    return lines > 0;
  return scanner.whole ? lines == 2 * counts[0] : lines <= 2 * counts[0];
}

/* ---- libsvm: "LABEL qid:QUERY INDEX:VALUE INDEX:VALUE # comment" ---- */

/* What tells the pairs of libsvm from times and ratios, over all lines. */
typedef struct {
  size_t most;                    /* pairs on one line */
  bool labelled, queries;         /* some line has a label before a pair; some has a qid */
  bool sparse, unsorted;          /* some indices do not count up from 0 or 1; some do not rise */
  bool not_minutes, not_integers; /* some value is not 00 to 59.9; some has more than digits */
} Pairs;

static bool is_minutes(const char *value) {
  return strspn(value, DIGITS) == 2 && *value < '6';
}

static bool take_libsvm_line(Scanner *scanner, Pairs *pairs) {
  const char *word;
  size_t length = take_word(scanner, &word), count = 0;
  bool label = strspn(word, NUMBER ",") == length; /* several labels have commas between them */
  if (label)
    length = take_word(scanner, &word);
  for (size_t last = 0; length; length = take_word(scanner, &word)) {
    bool query = starts_with(word, "qid:");
    pairs->queries |= query;
    if (query)
      continue;
    size_t digits = strspn(word, DIGITS), index = strtoull(word, NULL, 10);
    if (!digits || word[digits] != ':')
      return false;
    const char *value = word + digits + 1;
    size_t value_length = length - digits - 1;
    if (!value_length || (strspn(value, NUMBER) != value_length && !mn_opens_with(value, "nan")))
      return false;
    pairs->sparse |= count ? index != last + 1 : index > 1;
    pairs->unsorted |= count && index <= last;
    pairs->not_minutes |= !is_minutes(value);
    pairs->not_integers |= strspn(value, DIGITS) != value_length;
    last = index;
    count++;
  }
  pairs->labelled |= label && count;
  pairs->most = max_size(pairs->most, count);
  return true;
}

bool mn_is_libsvm(const Stream *file) {
  Scanner scanner = start(file, "#");
  Pairs pairs = {0};
  while (find_line(&scanner))
    if (!take_libsvm_line(&scanner, &pairs))
      return false;
  bool times = !pairs.not_minutes && (pairs.sparse || pairs.most == 1);
  bool ratios = !pairs.not_integers && (pairs.unsorted || (pairs.sparse && pairs.most == 1));
  return pairs.labelled && (pairs.queries || !(times || ratios));
}
