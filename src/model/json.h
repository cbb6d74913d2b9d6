/* Jansson, with failures as statuses. Where a value is built, NULL stands for having run out of
 * memory, and json_pack and these calls pass it on. */
#ifndef MN_JSON_H
#define MN_JSON_H

#include "base/names.h"

#include <jansson.h>

#define UNSOUND(...) FAIL(MINNOW_BAD_DATA, __VA_ARGS__)

/* Parses JSON that repeats no key. `what` is what a message calls the text. */
Status mn_json_parse(const char *text, size_t size, const char *what, json_t **value);
/* As json_unpack, which needs memory for an object. */
Status mn_json_unpack(json_t *value, const char *format, ...);
/* Compact text for free(). Takes over `value`. */
Status mn_json_print(json_t *value, char **text);
/* Adds the bytes that its compact text takes inside a JSON string. Takes over `value`. */
Status mn_json_add_quoted_size(json_t *value, size_t *size);
/* About the memory that a value takes once it is read into a model. */
double mn_json_model_bytes(json_t *value);
/* Both take over both values, and return the first. */
json_t *mn_json_append(json_t *array, json_t *item);
json_t *mn_json_set(json_t *object, const char *key, json_t *value);

/* With at most that many digits, and a point whatever the locale. Empty if out of memory. */
Phrase mn_real_text(double value, int digits);
/* With 15 digits if those read back as the same number, and else 17. Empty if out of memory. */
Phrase mn_exact_real_text(double value);
/* A string of 16 hexadecimal digits. */
json_t *mn_hash_to_json(uint64_t hash);
json_t *mn_reals_to_json(const double *values, size_t count);
/* Allocates *values for an array of just `count` numbers that float32 can hold. */
Status mn_reals_from_json(json_t *array, const char *what, size_t count, bool positive,
                          double **values);
bool mn_fits_float(double number, bool positive);

json_t *mn_names_to_json(const Names *names);
/* Fills zeroed `names` from an array of distinct strings, each of which is a `what`. */
Status mn_names_from_json(json_t *array, const char *what, Names *names);

#endif
