#include <strata/networks/channels.hpp>

#include <algorithm>
#include <numeric>
#include <set>

namespace strata {
namespace {

/// The coordinates that a derivative is taken along, with repeats.
std::vector<std::size_t> directions(const Derivative& derivative) {
  std::vector<std::size_t> list;
  for (std::size_t coordinate = 0; coordinate < max_coordinates; ++coordinate) {
    list.insert(list.end(), derivative[coordinate], coordinate);
  }
  return list;
}

/// Every way to share a derivative's directions between two factors, repeats included.
std::vector<std::array<Derivative, 2>> splits(const Derivative& derivative) {
  std::vector<std::array<Derivative, 2>> all(1);
  for (const std::size_t coordinate : directions(derivative)) {
    std::vector<std::array<Derivative, 2>> next;
    for (const auto& [left, right] : all) {
      next.push_back({along(coordinate, left), right});
      next.push_back({left, along(coordinate, right)});
    }
    all = next;
  }
  return all;
}

/// Every partition of a derivative's directions into blocks, repeats included.
std::vector<std::vector<Derivative>> partitions(const Derivative& derivative) {
  std::vector<std::vector<Derivative>> all(1);
  for (const std::size_t coordinate : directions(derivative)) {
    std::vector<std::vector<Derivative>> next;
    for (const auto& blocks : all) {
      for (std::size_t block = 0; block <= blocks.size(); ++block) {
        auto& grown = next.emplace_back(blocks);
        grown.resize(std::max(blocks.size(), block + 1));
        grown[block] = along(coordinate, grown[block]);
      }
    }
    all = next;
  }
  return all;
}

std::size_t channel_order(const Channel& channel) {
  return order(channel.begin()->first);
}

} // namespace

std::size_t order(const Derivative& derivative) {
  return std::accumulate(derivative.begin(), derivative.end(), std::size_t{0});
}

Derivative along(std::size_t coordinate, Derivative derivative) {
  ++derivative.at(coordinate);
  return derivative;
}

Channels::Channels(const std::vector<Channel>& wanted) {
  std::set<Channel> all(wanted.begin(), wanted.end());
  all.insert({{Derivative{}, 1}});
  for (const Channel& channel : wanted) {
    for (const auto& [derivative, weight] : channel) {
      for (const auto& [part, rest] : splits(derivative)) {
        if (part != derivative) {
          all.insert({{part, 1}});
        }
      }
    }
  }
  channels_.assign(all.rbegin(), all.rend());
  std::ranges::stable_sort(channels_, {}, channel_order);
  first_derivatives_ = std::ranges::count(channels_, 1, channel_order);
  for (std::size_t channel = 0; channel < size(); ++channel) {
    derive_rules(channel);
  }
  find_diagonal();
}

std::size_t Channels::index(const Channel& channel) const {
  return std::ranges::find(channels_, channel) - channels_.begin();
}

std::size_t Channels::order() const {
  return channel_order(channels_.back());
}

// Both rules are linear in the highest derivative, so a weighted sum of derivatives passes through
// as one channel, and only its cross terms are taken apart.
void Channels::derive_rules(std::size_t channel) {
  std::map<std::vector<std::size_t>, double> chain;
  std::map<std::array<std::size_t, 2>, double> product{{{channel, 0}, 1}, {{0, channel}, 1}};
  if (channel != 0) {
    chain[{channel}] = 1;
  }
  for (const auto& [derivative, weight] : channels_[channel]) {
    for (const auto& blocks : partitions(derivative)) {
      if (blocks.size() > 1) {
        std::vector<std::size_t> factors(blocks.size());
        std::ranges::transform(blocks, factors.begin(),
                               [this](const Derivative& block) { return index({{block, 1}}); });
        std::ranges::sort(factors);
        chain[factors] += weight;
      }
    }
    for (const auto& [left, right] : splits(derivative)) {
      if (left != derivative && right != derivative) {
        product[{index({{left, 1}}), index({{right, 1}})}] += weight;
      }
    }
  }
  for (const auto& [factors, weight] : chain) {
    chain_rule_.push_back({channel, factors.size(), {}, weight});
    std::ranges::copy(factors, chain_rule_.back().factors.begin());
  }
  for (const auto& [factors, weight] : product) {
    product_rule_.push_back({channel, factors[0], factors[1], weight});
  }
}

void Channels::find_diagonal() {
  if (size() > first_derivatives_ + 2 || order() > 2) {
    return;
  }
  std::array<double, max_coordinates> weights{};
  for (const ChainTerm& term : chain_rule_) {
    if (term.order == 2) {
      if (term.factors[0] != term.factors[1]) {
        return;
      }
      weights[term.factors[0] - 1] = term.weight;
    }
  }
  diagonal_ = weights;
}

} // namespace strata
