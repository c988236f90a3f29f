/* What masked_select, masked_scatter and their gradients share. Each moves elements between an expanded
 * operand, to which the mask broadcasts, and a compressed one, which has only the selected elements in
 * row-major order. */
#ifndef XG_OPS_SELECTION_H
#define XG_OPS_SELECTION_H

#include "ops/table.h"
#include "runtime/autodiff/tape.h"

/* These are the indices of the operands in a request and in its kernel's call. `count` is the last. */
typedef struct xg_selection_roles {
    int mask, expanded, compressed, count;
} xg_selection_roles;

static const xg_selection_roles XG_COMPRESSING = {.expanded = 0, .mask = 1, .compressed = 2, .count = 3};
static const xg_selection_roles XG_EXPANDING = {.mask = 0, .compressed = 1, .expanded = 2, .count = 3};

/* Words the record of a length that differs from the number selected. */
xg_explain xg_explain_length;

/* Returns the shape over which a checked request selects. */
xg_shape xg_selection_domain(const xg_request *request, xg_selection_roles role);

/* Kernels never get an empty domain, so a caller that finds one runs its rule. */
bool xg_selects_from_nothing(const xg_request *request, xg_selection_roles role);

/* Both launch the kernel of the request's op. The first needs the roles XG_COMPRESSING. The second needs an
 * expanded operand with the whole shape of the domain. */
void xg_launch_compress(xg_frame *frame, const xg_request *request);
void xg_launch_expand(xg_frame *frame, const xg_request *request, xg_selection_roles role);

/* Launches masked_select_grad for an x_grad that has fewer elements than the domain. */
void xg_launch_summed_expand(xg_frame *frame, const xg_request *request);

/* Writes `count` to the request's or, if that is absent, checks the length against it. */
void xg_report_count(xg_scope *s, const xg_request *request, xg_selection_roles role, xg_value *count);

/* Returns, for each element of `domain`, its index among those that the mask selects, or -1. */
xg_value *xg_selected_indices(xg_scope *s, xg_value *mask, xg_shape domain);

/* These two are the rules. Both write the count, or check the length. The first stores the compressed
 * operand, under the roles XG_COMPRESSING. The second returns that operand's elements in their places, with
 * zeros between. */
void xg_compress(xg_scope *s, const xg_request *request);
xg_value *xg_expand_selected(xg_scope *s, const xg_request *request, xg_selection_roles role);

#endif
