/* The progress bar: one line on stderr, if that is a terminal, wiped before any other output. */
#include "output/report.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

enum { BAR_WIDTH = 30 };
static const double REDRAW_SECONDS = 0.1;

static bool visible;

double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* 0 if stderr is not a terminal that can wipe a line. */
static int terminal_width(void) {
  const char *kind = getenv("TERM");
  struct winsize size;
  if ((kind && !strcmp(kind, "dumb")) || ioctl(STDERR_FILENO, TIOCGWINSZ, &size))
    return 0;
  return size.ws_col ? size.ws_col : 80;
}

void progress_draw(const char *title, double fraction) {
  static double first_time, first_fraction, last_time, last_fraction;
  double now = seconds_now();
  if (!first_time || fraction < last_fraction) /* a run of no set length has a bar for each epoch */
    first_time = now, first_fraction = fraction;
  last_fraction = fraction;
  if (now - last_time < REDRAW_SECONDS)
    return;
  last_time = now;
  int width = terminal_width();
  if (!width)
    return;

  char bar[BAR_WIDTH + 1] = "", left[32] = "", line[128];
  for (int i = 0; i < BAR_WIDTH; i++)
    bar[i] = i < (int)(fraction * BAR_WIDTH) ? '#' : '.';
  if (now - first_time > 1 && fraction > first_fraction)
    snprintf(left, sizeof left, ", %.0f s left",
             (now - first_time) * (1 - fraction) / (fraction - first_fraction));
  snprintf(line, sizeof line, "%s [%s] %3.0f%%%s", title, bar, 100 * fraction, left);
  fprintf(stderr, "\r%.*s\033[K", width - 1, fraction == NO_FRACTION ? title : line);
  fflush(stderr);
  visible = true;
}

void progress_clear(void) {
  if (visible) {
    fputs("\r\033[K", stderr);
    fflush(stderr);
  }
  visible = false;
}
