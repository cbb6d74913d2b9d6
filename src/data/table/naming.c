/* Looks the words of a column's name up in a short list for each meaning. */
#include "data/table/naming.h"

#include "data/table/words.h"

#define SUBJECTS                                                                                   \
  "patient subject participant user customer client employee student person speaker session "      \
  "device household"
#define COUNTERS                                                                                   \
  SUBJECTS " index idx row record serial key code no nr nbr num number sl sr instant sample case " \
           "obs line order invoice ticket account unnamed"

/* Which of a name's words must be in the list. "class_size" is no class. */
typedef enum { LAST, ANY, ALL } Words;

static const struct {
  const char *list;
  Words words;
} vocabulary[] = {
    [NAMES_AN_ID] = {"id uid uuid guid", ANY},
    [NAMES_A_COUNTER] = {COUNTERS, ALL},
    [NAMES_A_SUBJECT] = {SUBJECTS, ALL},
    [NAMES_A_CONTACT] = {"email mail address phone telephone ssn iban", LAST},
    [NAMES_A_COORDINATE] = {"x y z t time timestamp step year month week day hour minute second ms "
                            "age epoch cycle frame position pos distance depth height length width "
                            "size angle temperature wavelength frequency",
                            ANY},
    [NAMES_A_TIME] = {"date datetime timestamp", LAST},
    [NAMES_A_CLASS] = {"label labels class classes category type code id digit letter species",
                       LAST},
};

static bool is_letter(char letter) {
  return (ascii_lower(letter) >= 'a' && ascii_lower(letter) <= 'z') || letter & 0x80;
}

/* The first word from `at` on; empty if there is none. */
static Cell next_word(const char *at) {
  while (*at && !is_letter(*at))
    at++;
  const char *end = at + (*at != 0);
  while (is_letter(*end) && (ascii_lower(*end) == *end || ascii_lower(end[-1]) != end[-1]))
    end++;
  return (Cell){.text = at, .length = (uint32_t)(end - at)};
}

/* As in "customerid"; "lipid" is none. */
static bool is_joined_id(Cell word) {
  return word.length > 2 && is_spelled((Cell){word.text + word.length - 2, .length = 2}, "id") &&
         mn_is_among((Cell){word.text, .length = word.length - 2}, COUNTERS);
}

bool mn_name_means(const char *name, Meaning meaning) {
  bool last = false, any = false, all = true, amount = false;
  for (Cell word = next_word(name ? name : ""); word.length;
       word = next_word(word.text + word.length)) {
    last = mn_is_among(word, vocabulary[meaning].list) ||
           (meaning == NAMES_AN_ID && is_joined_id(word));
    any |= last, all &= last;
    amount |= mn_is_among(word, "n num count of in per"); /* "n_species", "lines_of_code" */
  }
  Words words = vocabulary[meaning].words;
  return words == ANY ? any : words == ALL ? any && all : last && !amount;
}
