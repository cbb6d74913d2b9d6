/* What a column's name says about its values. */
#ifndef MN_TABLE_NAMING_H
#define MN_TABLE_NAMING_H

#include <stdbool.h>

typedef enum {
  NAMES_AN_ID,        /* "PassengerId", "id_cliente" */
  NAMES_A_COUNTER,    /* "index", "order_no", "Unnamed: 0", but not "Reynolds number" */
  NAMES_A_SUBJECT,    /* "patient", "user" */
  NAMES_A_CONTACT,    /* "email", "home_address" */
  NAMES_A_COORDINATE, /* "x", "t", "depth (m)", "year" */
  NAMES_A_TIME,       /* "date", "timestamp" */
  NAMES_A_CLASS,      /* "label", "cover_type" */
} Meaning;

/* A name's words end at punctuation, at a digit and before a capital. `name` may be NULL. */
bool mn_name_means(const char *name, Meaning meaning);

#endif
