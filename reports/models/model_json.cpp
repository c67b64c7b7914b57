#include "reports/models/model_json.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/util/error.hpp"

namespace kerncheck {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LayerOperand, name, role, format, granularity, clipped, lost_at)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ModelLayer, name, op, operands, after, error, predicted, clipped,
                                   is_partial, findings)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ModelView, title, layers)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ModelSummary, views)

nlohmann::ordered_json model_to_json(const ModelSummary& model) { return nlohmann::json(model); }

std::shared_ptr<const ModelSummary> model_from_json(const nlohmann::json& json) {
  auto model = std::make_shared<const ModelSummary>(json.get<ModelSummary>());
  if (model->views.empty()) throw InputError("a model has no views");
  for (const ModelView& view : model->views) {
    for (size_t i = 0; i < view.layers.size(); ++i) {
      if (std::ranges::any_of(view.layers[i].after, [&](size_t source) { return source >= i; }))
        throw InputError("layer {} must come after those that feed it", i);
    }
  }
  return model;
}

}  // namespace kerncheck
