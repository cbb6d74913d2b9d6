/* Cuts a group of images into Winograd's tiles and transforms them into a block, and back. */
#ifndef MN_WINOGRAD_TILES_H
#define MN_WINOGRAD_TILES_H

#include "backend/cpu/epilogue.h"
#include "backend/cpu/winograd/matmul.h"
#include "backend/cpu/winograd/transforms.h"

/* A group of images. Their places are listed region by region as in a Conv, so with regions of one
 * place they are NHWC. */
typedef struct {
  float *start;
  size_t image, place; /* floats from image to image, and from place to place */
  size_t channels;
  int height, width, region_height, region_width;
} Images;

/* The offset of place (y, x) is the sum of these two. */
INLINE size_t line_offset(const Images *images, int y) {
  const int within = images->region_height == 1 ? 0 : y % images->region_height;
  return ((size_t)(y - within) * (size_t)images->width + (size_t)(within * images->region_width)) *
         images->place;
}
INLINE size_t column_offset(const Images *images, int x) {
  const int within = images->region_width == 1 ? 0 : x % images->region_width;
  return (size_t)((x - within) * images->region_height + within) * images->place;
}

/* Some of the tiles that cover a group's results, which are counted image by image and row by row.
 */
typedef struct {
  const Winograd *winograd;
  int height, width; /* of a result */
  size_t images;
  Range tiles;
} Tiling;

static size_t tiles_in_image(const Tiling *tiling) {
  return divide_up((size_t)tiling->height, tiling->winograd->height) *
         divide_up((size_t)tiling->width, tiling->winograd->width);
}

/* Moves on to the next block of a group of images. False after the last. */
static bool next_block(Tiling *tiling) {
  const size_t first = tiling->tiles.end, end = tiling->images * tiles_in_image(tiling);
  tiling->tiles = (Range){first, min_size(first + tiling->winograd->block, end)};
  return first < end;
}

/* How many of the group's blocks are left, counting the one in hand. */
static size_t blocks_left(const Tiling *tiling) {
  return divide_up(tiling->images * tiles_in_image(tiling) - tiling->tiles.first,
                   tiling->winograd->block);
}

/* Lists for prefetch the lines of a lone image under the block `blocks` after the one in hand. */
static void expect_band(Lookahead *ahead, const Tiling *tiling, size_t blocks, const Images *images,
                        const float *start) {
  const Winograd *winograd = tiling->winograd;
  const size_t across = divide_up((size_t)tiling->width, winograd->width);
  const size_t first = tiling->tiles.first + blocks * winograd->block;
  const size_t end = divide_up(first + winograd->block, across) * winograd->height + 1;
  expect_rows(
      ahead, start, (size_t)images->width * images->place,
      (Range){divide_up(first, across) * winograd->height, min_size(end, (size_t)images->height)});
}

typedef struct {
  size_t image;
  int y, x;
} Corner;

INLINE Corner first_corner(const Tiling *tiling, const Sides sides) {
  const size_t each = tiles_in_image(tiling), within = tiling->tiles.first % each;
  const size_t across = divide_up((size_t)tiling->width, (size_t)sides.width);
  return (Corner){tiling->tiles.first / each, (int)(within / across) * sides.height,
                  (int)(within % across) * sides.width};
}

INLINE Corner next_corner(const Tiling *tiling, const Sides sides, Corner at) {
  if (at.x + sides.width < tiling->width)
    return (Corner){at.image, at.y, at.x + sides.width};
  return at.y + sides.height < tiling->height ? (Corner){at.image, at.y + sides.height, 0}
                                              : (Corner){at.image + 1, 0, 0};
}

/* One vector of channels of a tile, in its image and in a block. */
typedef struct {
  size_t lines[MOST_POINTS], columns[MOST_POINTS]; /* offsets in the images, or OUTSIDE */
  bool whole;                                      /* none is OUTSIDE, and no lane is idle */
  size_t lanes;                                    /* channels from here to the last */
  float *image, *points;
  size_t point;
  int across;    /* points in a row of the tile */
  float *totals; /* of the deltas, which are the biases' gradients */
  real bias;
  Derivatives derivatives; /* that the outputs are multiplied by, */
  const float *values;     /* and what chained() needs for that, laid out like the images */
} Tile;

#define OUTSIDE SIZE_MAX

/* Returns whether all of the `count` places from the corner on are in the image. */
INLINE bool locate(Tile *tile, const Images *images, Corner corner, const Sides count) {
  UNROLL
  for (int y = 0; y < count.height; y++)
    tile->lines[y] = (unsigned)(corner.y + y) < (unsigned)images->height
                         ? corner.image * images->image + line_offset(images, corner.y + y)
                         : OUTSIDE;
  UNROLL
  for (int x = 0; x < count.width; x++)
    tile->columns[x] = (unsigned)(corner.x + x) < (unsigned)images->width
                           ? column_offset(images, corner.x + x)
                           : OUTSIDE;
  return corner.y >= 0 && corner.x >= 0 && corner.y + count.height <= images->height &&
         corner.x + count.width <= images->width;
}

INLINE bool is_inside(const Tile *tile, int y, int x) {
  return tile->whole || (tile->lines[y] != OUTSIDE && tile->columns[x] != OUTSIDE);
}

INLINE real read_place(const void *context, int y, int x) {
  const Tile *tile = context;
  return is_inside(tile, y, x) ? load(tile->image + tile->lines[y] + tile->columns[x]) : real_of(0);
}

INLINE void write_place(const void *context, int y, int x, real sum) {
  const Tile *tile = context;
  if (!is_inside(tile, y, x))
    return;
  const size_t at = tile->lines[y] + tile->columns[x];
  store_some(tile->image + at, tile->whole ? LANES : tile->lanes,
             chained(tile->derivatives, tile->values + at, tile->image + at, sum + tile->bias));
}

INLINE real read_point(const void *context, int y, int x) {
  const Tile *tile = context;
  return load(tile->points + (size_t)(y * tile->across + x) * tile->point);
}

INLINE void write_point(const void *context, int y, int x, real number) {
  const Tile *tile = context;
  store(tile->points + (size_t)(y * tile->across + x) * tile->point, number);
}

INLINE real sum_of_places(const Tile *tile, const Sides sides) {
  real total = real_of(0);
  UNROLL
  for (int y = 0; y < sides.height; y++) {
    real line = read_place(tile, y, 0);
    UNROLL
    for (int x = 1; x < sides.width; x++)
      line += read_place(tile, y, x);
    total += line;
  }
  return total;
}

INLINE void load_tile(const Transform transform, const Sides sides, const Tile *tile) {
  if (transform == FROM_DELTAS)
    store(tile->totals, load(tile->totals) + sum_of_places(tile, sides));
  transform_tile(transform, sides, tile, read_place, write_point);
}

INLINE void load_tiles_as(const Transform transform, const Sides sides, const Tiling *tiling,
                          const Images images, int pad_y, int pad_x, Block block, float *totals) {
  const Sides taken = {taken_by(transform, sides.height), taken_by(transform, sides.width)};
  Corner corner = first_corner(tiling, sides);
  for (size_t i = 0; i < tiling->tiles.end - tiling->tiles.first; i++) {
    Tile tile = {.point = block.point, .across = sides.width + 2};
    const bool whole =
        locate(&tile, &images, (Corner){corner.image, corner.y - pad_y, corner.x - pad_x}, taken);
    for (size_t c = 0; c < images.channels; c += LANES) {
      tile.image = images.start + c;
      tile.totals = totals ? totals + c : NULL;
      tile.points = block.start + channel_in(block, c) + i * LINE;
      tile.whole = whole;
      /* A whole tile is compiled on its own, with no tests. */
      if (whole) // NOLINT(bugprone-branch-clone)
        load_tile(transform, sides, &tile);
      else
        load_tile(transform, sides, &tile);
    }
    corner = next_corner(tiling, sides, corner);
  }
}

/* Fills a block with B' d B, for the inputs d that each tile reads from the padded images. */
static void load_inputs(const Tiling *tiling, const Images *images, int pad_y, int pad_x,
                        Block block) {
  WITH_SIDES(tiling->winograd,
             load_tiles_as(FROM_INPUTS, sides, tiling, *images, pad_y, pad_x, block, NULL));
}

/* Fills a block with A dy A', for each tile's deltas dy, and adds those to totals[channels]. */
static void load_deltas(const Tiling *tiling, const Images *images, Block block, float *totals) {
  WITH_SIDES(tiling->winograd,
             load_tiles_as(FROM_DELTAS, sides, tiling, *images, 0, 0, block, totals));
}

/* Where results go: images = derivatives * (sums + biases). */
typedef struct {
  Images images;
  const float *biases; /* or NULL */
  Derivatives derivatives;
  const float *values; /* for chained(), laid out like the images */
} Results;

INLINE void store_tiles_as(const Sides sides, const Tiling *tiling, Block block,
                           const Results results) {
  Corner corner = first_corner(tiling, sides);
  for (size_t i = 0; i < tiling->tiles.end - tiling->tiles.first; i++) {
    Tile tile = {
        .point = block.point, .across = sides.width + 2, .derivatives = results.derivatives};
    const bool whole = locate(&tile, &results.images, corner, sides);
    for (size_t c = 0; c < results.images.channels; c += LANES) {
      tile.lanes = results.images.channels - c;
      tile.image = results.images.start + c;
      tile.values = results.values + c;
      tile.points = block.start + channel_in(block, c) + i * LINE;
      tile.bias = results.biases ? load(results.biases + c) : real_of(0);
      tile.whole = whole && tile.lanes >= LANES;
      /* The usual cases are compiled on their own, with no tests. */
      // NOLINTBEGIN(bugprone-branch-clone)
      if (tile.whole && tile.derivatives == DERIVATIVES_ONE)
        transform_tile(TO_OUTPUTS, sides, &tile, read_point, write_place);
      else if (tile.whole && tile.derivatives == DERIVATIVES_RELU)
        transform_tile(TO_OUTPUTS, sides, &tile, read_point, write_place);
      else
        transform_tile(TO_OUTPUTS, sides, &tile, read_point, write_place);
      // NOLINTEND(bugprone-branch-clone)
    }
    corner = next_corner(tiling, sides, corner);
  }
}

/* Stores A' m A, for each tile's sums m in a block. */
static void store_results(const Tiling *tiling, Block block, const Results *results) {
  WITH_SIDES(tiling->winograd, store_tiles_as(sides, tiling, block, *results));
}

#endif
