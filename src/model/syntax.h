/* The text of --layers, read and written. It knows nothing of the shapes that pass through. */
#ifndef MN_SYNTAX_H
#define MN_SYNTAX_H

#include "model/net.h"

#define DEFAULT_MOMENTUM 0.1F /* of a batchnorm */
#define MOST_FREQUENCY 10000  /* of sin */

/* Allocates and fills net->layers with what was written. out.channels is the number of a dense or
 * a convolution, and 0 for a dense that has none. */
Status mn_layers_read(Net *net, const char *text);
/* Sets layer->text to the standard spelling, which leaves out what is the default. */
void mn_layer_spell(Layer *layer);
/* Writes the layers' texts as one, in at most count * sizeof layers->text bytes. Returns its end.
 */
char *mn_layers_join(const Layer *layers, size_t count, char *text);

#endif
