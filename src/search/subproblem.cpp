#include "search/subproblem.h"

namespace onnxverify::search {

void Subproblem::copy_lane(const TunedPass<float>& pass, std::uint32_t lane) {
  auto own = std::make_shared<std::vector<float>>(pass.slots().parameters());
  for (std::size_t p = 0; p < own->size(); ++p) {
    (*own)[p] = pass.positions(p)[lane];
  }
  positions = std::move(own);
  weights = pass.lane(lane).weights;
  restrictions = pass.lane(lane).restrictions;
}

void load_subproblems(TunedPass<float>& pass, std::span<Subproblem> nodes) {
  pass.reset_positions();
  for (std::uint32_t lane = 0; lane < nodes.size(); ++lane) {
    Subproblem& node = nodes[lane];
    pass.lane(lane).weights.swap(node.weights);
    pass.lane(lane).restrictions.swap(node.restrictions);
    for (std::size_t p = 0; node.positions && p < node.positions->size(); ++p) {
      pass.positions(p)[lane] = (*node.positions)[p];
    }
  }
  pass.place_restrictions();
}

}  // namespace onnxverify::search
