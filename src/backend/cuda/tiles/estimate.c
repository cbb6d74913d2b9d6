#include "backend/cuda/tiles/schedule.h"
#include <math.h>
/* first guess */
double mn_schedule_seconds(const Schedule *s) {
  double total = 0, blocks = (double)blocks_of(s), G = (double)s->warpgroups,
         P = s->bfloat16 ? 1 : 3;
  size_t after = SIZE_MAX;
  for (const Stage *stage = s->stages + s->first_of_step; stage < s->stages + s->stage_count;
       stage++) {
    if (stage->after != after)
      total += 2000;
    after = stage->after;
    const TiledLayer *l = &s->layers[stage->layer];
    double tasks = (double)(stage->tasks * s->members), each = 1000, W = (double)s->wide;
    if ((stage->kind == STAGE_ROWS && !is_tiled(s))) {
      double t = 0;
      for (size_t n = 1; n <= s->depth; n++)
        t += (double)(tiles_in(s->layers[n].width) * tiles_in(s->layers[n - 1].width)) *
                 (s->training ? 3 : 1) * 200 * P +
             (s->training && !s->layers[n].on_chip ? 500 : 0);
      each = s->row_steps
                 ? t * (1 + s->row_steps * 0.3) * 0.3 *
                       ceil((double)tiles_in(s->job->batch) * 4 / s->row_steps / stage->tasks)
                 : 2000 + t * (1 + G) / 2 *
                              ceil((double)tiles_in(s->job->batch) / G / (double)stage->tasks);
    } else if (stage->kind >= STAGE_FORWARD) {
      G = s->tall;
      double depth = (double)(stage->kind == STAGE_GRADIENT
                                  ? divide_up(tiles_in(s->job->batch), max_size(l->splits, 1))
                                  : tiles_in(l[stage->kind == STAGE_BACKWARD ? 0 : -1].width));
      double c = fmin(1, ceil(tasks / s->device->multiprocessors));
      each = 1000 + 600 * W +
             depth * fmax(W * (128 * P + 100) + 150,
                          c * fmax(G * W * 150 * P, (G + W) * (double)tile_bytes_of(s) / 45));
    }
    total +=
        each * (stage->kind == STAGE_GRADIENT || stage->kind < STAGE_APPLY + 1
                    ? fmax(tasks / blocks, (stage->kind == STAGE_ROWS && !is_tiled(s)) ? 1 : 0.3)
                    : ceil(tasks / blocks));
  }
  return total / 1.75e9;
}
