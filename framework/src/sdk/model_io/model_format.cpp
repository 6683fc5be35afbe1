#include "sdk/model_io/model_format.hpp"

namespace strata::model_io {

Error make_corrupt_model_error(const std::string& defect) {
  return {ErrorCode::corrupt_file, "The model's description is damaged: " + defect};
}

Json serialize_domain(const Domain* domain, std::size_t dimension_count) {
  Json description{{"periodic", Json::array()}, {"parts", Json::array()}};
  for (std::size_t axis = 0; axis < dimension_count; ++axis) {
    description["periodic"].push_back(domain != nullptr && domain->is_periodic(axis));
  }
  if (domain == nullptr) {
    return description;
  }
  for (const auto& [solid, is_hole] : domain->get_parts()) {
    Json& part = description["parts"].emplace_back();
    part["is_hole"] = is_hole;
    if (solid.vertices.empty()) {
      part["centre"] = solid.centre;
      part["radius"] = solid.radius;
    } else {
      part["vertices"] = solid.vertices;
    }
  }
  return description;
}

Domain deserialize_domain(const ParsedJson& description,
                          const std::vector<Coordinate>& coordinates) {
  Domain domain(coordinates);
  for (std::size_t axis = 0; axis < domain.get_dimension_count(); ++axis) {
    if (description.at("periodic").at(axis)) {
      domain.set_periodic(axis);
    }
  }
  for (const ParsedJson& part : description.value("parts", ParsedJson::array())) {
    Solid solid;
    if (part.contains("vertices")) {
      part.at("vertices").get_to(solid.vertices);
    } else {
      solid = ball(part.at("centre").get<std::vector<double>>(), part.at("radius"));
    }
    if (part.at("is_hole")) {
      domain.remove(solid, "hole");
    } else {
      domain.keep(solid);
    }
  }
  return domain;
}

} // namespace strata::model_io
