#include <ridable/framework/io/string_utils.hpp>
#include <ridable/framework/io/table.hpp>
#include <ridable/framework/io/triplets.hpp>

namespace ridable::io {

NamedTriplets read_triplets(const Input& input) {
  return input.read_once("triplets", [&] {
    Table table(input, TableKind::triplets);
    require(!table.sample().rows.empty(), "{}: triplets must form a dense m x 3 array", input.name());
    Buffer<Index> keys = table.read_records(select_record_columns(table.sample(), TableKind::triplets)).keys;
    NamedTriplets result{.triplets = {}, .items = table.interner().assign_indices(keys)};
    result.triplets.reserve(keys.size() / 3);
    for (Index row = 0; 3 * row < std::ssize(keys); ++row) {
      const auto get_item = [&](Index role) { return static_cast<std::int32_t>(keys[3 * row + role]); };
      const auto [anchor, near, far] = result.triplets.emplace_back(get_item(0), get_item(1), get_item(2));
      if (anchor == near || anchor == far || near == far)
        throw_input_error("{}: a triplet must have three distinct items", table.locate_row(row));
    }
    return result;
  });
}

std::vector<Triplet> read_triplets(const Input& input, const std::vector<std::string>& items) {
  std::unordered_map<std::string_view, std::int32_t> index_by_name;
  for (std::int32_t index = 0; const std::string& item : items) index_by_name.emplace(item, index++);
  NamedTriplets named_triplets = read_triplets(input);
  std::vector<std::int32_t> item_indices;
  for (const std::string& item : named_triplets.items) {
    require(index_by_name.contains(item), "{}: item {} does not occur in the training triplets", input.name(),
            quote_for_message(item));
    item_indices.push_back(index_by_name[item]);
  }
  for (Triplet& triplet : named_triplets.triplets)
    triplet = {item_indices[triplet.anchor], item_indices[triplet.near], item_indices[triplet.far]};
  return std::move(named_triplets.triplets);
}

}  // namespace ridable::io
