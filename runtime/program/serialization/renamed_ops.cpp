#include "runtime/program/serialization/renamed_ops.h"

#include <array>
#include <utility>

namespace gs::program {
namespace {

// A stored name can never be given to another op, since a file would then mean two things.
constexpr auto kStoredAndCurrent = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"_as", "_as_dtype"},
    {"_as_format", "_restore_format"},
    {"_as_loss", "_finish_loss"},
    {"_at_peaks", "_max_pool_gather"},
    {"_attend", "_attention_block"},
    {"_avg_pool_back", "_avg_pool_backward"},
    {"_avg_pool_of", "_avg_pool_nd"},
    {"_binary_entropy", "_binary_cross_entropy"},
    {"_blend", "_interpolate_axis"},
    {"_coins", "_bernoulli_mask"},
    {"_conv_back", "_conv_input_grad"},
    {"_conv_up", "_conv_transpose_padded"},
    {"_coordinates", "_along_axis_indices"},
    {"_correlate", "_conv_weight_grad"},
    {"_cubic", "_cubic_weight"},
    {"_flat_pow", "_norm_pow"},
    {"_keep", "_apply_dropout_mask"},
    {"_label_loss", "_class_nll"},
    {"_log_of_used", "_safe_log"},
    {"_logit_entropy", "_bce_with_logits"},
    {"_max_pool_of", "_max_pool_nd"},
    {"_offsets", "_diagonal_offsets"},
    {"_on_axis", "_broadcast_on_axis"},
    {"_peak_positions", "_max_pool_indices"},
    {"_pick", "_gather_label"},
    {"_place", "_scatter_label"},
    {"_ranking", "_sort_indices"},
    {"_recurrence", "_linear_recurrence"},
    {"_relative_entropy", "_kl_div"},
    {"_repeated_positions", "_repeat_indices"},
    {"_replace_special", "_nan_to_num"},
    {"_rescale", "_batch_norm_infer"},
    {"_resize", "_resize_axis"},
    {"_running_extreme", "_cum_extreme_indices"},
    {"_search", "_searchsorted"},
    {"_share", "_divide_or_zero"},
    {"_spread", "_scatter_add"},
    {"_survivors", "_last_write_mask"},
    {"_to_peaks", "_max_pool_backward"},
    {"_unreduce", "_expand_reduced"},
    {"_weigh", "_multiply_no_nan"},
    {"_with_positions", "_values_and_indices"},
    {"_within", "_check_indices"},
});

}  // namespace

std::string_view current_op_name(std::string_view stored_name) {
  for (const auto& [stored, current] : kStoredAndCurrent) {
    if (stored == stored_name) return current;
  }
  return stored_name;
}

}  // namespace gs::program
