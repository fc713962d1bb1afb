// Rewrites that make a graph faster and leave its results the same, to within rounding.
// All but the last need the graph's types to have been inferred.
#pragma once

#include "graph/graph.h"

namespace mxl {

// Removes steps that only pass their input on in this mode.
void drop_identities(Graph& graph, bool training);
// Computes once what depends on no input.
void fold_constants(Graph& graph);
// Keeps images channels-last from a convolution on, for as long as the operators allow.
void choose_layouts(Graph& graph);
// Moves BatchNorm, residual sums and activations into the step before them.
void fuse_epilogues(Graph& graph, bool training, bool recording);
// Runs neighbouring elementwise steps as one, which has no gradient.
void chain_elementwise(Graph& graph);
// Removes steps that have no effects and whose results nothing uses.
void drop_unused(Graph& graph);

// Keeps the joined weights of recurrent layers until one of their parts is written.
void remember_joined_weights(Graph& graph);

}  // namespace mxl
