/* Draws a bar chart. */
#include "plots/canvas.h"

#include <math.h>

enum { ROW = 24, BAR = 14, FIGURE_WIDTH = 10 * CHARACTER, LONGEST_NAME = 2 * NAME_WIDTH };

static void draw_bars(FILE *stream, const Chart *chart, const Panel *panel, int left, double most) {
  draw_text(stream, left, LEGEND_TOP, HEADING_STYLE, label(panel->title, NAME_WIDTH));
  for (size_t i = 0; i < chart->line_count; i++) {
    double value = panel->lines[i].points->y, y = LEGEND_TOP + ROW * (double)(i + 1);
    double length = fmax((PANEL_WIDTH - FIGURE_WIDTH - MARGIN) * value / most, 1);
    fprintf(stream,
            "<rect class=\"bar\" x=\"%d\" y=\"%.0f\" width=\"%.1f\" height=\"%d\" fill=\"%s\"/>\n",
            left, y - BAR + 2, length, BAR, colour(0));
    draw_text(stream, left + length + 6, y, "fill=\"" SOFT_INK "\"", label_of("%.2f", value));
  }
}

void bars_write(FILE *stream, const Chart *chart) {
  int left = 0;
  double most = 0;
  for (size_t i = 0; i < chart->line_count; i++) {
    left = (int)fmax(left, 2 * MARGIN + CHARACTER * label(chart->names[i], LONGEST_NAME).width);
    for (size_t panel = 0; panel < chart->panel_count; panel++)
      most = fmax(most, chart->panels[panel].lines[i].points->y);
  }
  draw_page(stream, left + PANEL_WIDTH * (int)chart->panel_count,
            LEGEND_TOP + ROW * (int)chart->line_count + MARGIN, chart->title, chart->subtitle);
  for (size_t i = 0; i < chart->line_count; i++)
    draw_text(stream, MARGIN, LEGEND_TOP + ROW * (double)(i + 1), "fill=\"" INK "\"",
              label(chart->names[i], LONGEST_NAME));
  for (size_t i = 0; i < chart->panel_count; i++)
    draw_bars(stream, chart, &chart->panels[i], left + PANEL_WIDTH * (int)i, most);
  fputs("</svg>\n", stream);
}
