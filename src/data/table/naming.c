/* Looks the words of a column's name up in a short list for each meaning. */
#include "data/table/naming.h"

#include "data/table/words.h"

static const struct {
  const char *words;
  bool anywhere; /* else only the last word counts: "class_size" is no class */
} vocabulary[] = {
    [NAMES_AN_ID] = {"id uid uuid guid rowid unnamed"},
    [NAMES_A_COUNTER] =
        {"index idx row record serial key code no nr num number instant sample case obs line"},
    [NAMES_A_SUBJECT] = {"patient subject participant user customer client person speaker session "
                         "device household"},
    [NAMES_A_CONTACT] = {"email mail address phone telephone mobile ssn iban"},
    [NAMES_A_COORDINATE] = {"x y z t time timestamp step year month week day hour minute second ms "
                            "age epoch cycle frame position pos distance depth height length width "
                            "size angle temperature wavelength frequency",
                            true},
    [NAMES_A_TIME] = {"date datetime timestamp"},
    [NAMES_A_CLASS] = {"label labels class classes category type code id digit letter species"},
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

bool mn_name_means(const char *name, Meaning meaning) {
  bool found = false;
  for (Cell word = next_word(name ? name : ""); word.length;
       word = next_word(word.text + word.length))
    found = mn_is_among(word, vocabulary[meaning].words) || (found && vocabulary[meaning].anywhere);
  return found;
}
