#pragma once

#include "platform/ops/rotary/kernel.h"

/// Rotating heads on a GPU, where a thread takes N pairs.
namespace phasor::ops {

template <int N>
struct Pairs {
  Pack<float, N> x, y;
};

template <int N, class T>
PHASOR_SHARED Pairs<N> load_pairs(const RotatedHeads& args, const T* head, int64_t first) {
  if (args.halves) return {load<N>(head + first), load<N>(head + args.pairs + first)};
  const auto both = load<2 * N>(head + (2 * first));
  Pairs<N> pairs;
  for (int i = 0; i < N; ++i) {
    pairs.x[i] = both[2 * i];
    pairs.y[i] = both[(2 * i) + 1];
  }
  return pairs;
}

template <int N, class T>
PHASOR_SHARED void store_pairs(const RotatedHeads& args, T* head, int64_t first,
                               const Pairs<N>& pairs) {
  if (args.halves) {
    store<N>(head + first, pairs.x);
    store<N>(head + args.pairs + first, pairs.y);
    return;
  }
  Pack<float, 2 * N> both;
  for (int i = 0; i < N; ++i) {
    both[2 * i] = pairs.x[i];
    both[(2 * i) + 1] = pairs.y[i];
  }
  store<2 * N>(head + (2 * first), both);
}

/// The cosines and sines of N angles.
template <int N>
PHASOR_SHARED Pairs<N> rotate_by(const Pack<float, N>& angles, float direction, float magnitude) {
  Pairs<N> cos_sin;
  for (int i = 0; i < N; ++i) {
    sine_cosine(angles[i], cos_sin.y[i], cos_sin.x[i]);
    cos_sin.x[i] *= magnitude;
    cos_sin.y[i] *= magnitude * direction;
  }
  return cos_sin;
}

template <int N>
PHASOR_SHARED Pairs<N> rotate_at(const RotaryArguments& args, const RotaryPlace& place) {
  if (place.first >= args.heads.pairs) return {};
  return rotate_by(
      load<N>(args.angles.at<float>(place.batch, place.token, place.head) + place.first),
      args.direction, args.magnitude);
}

template <class T, int N>
PHASOR_SHARED Pairs<N> pairs_at(const RotatedHeads& args, const Heads& heads,
                                const RotaryPlace& place) {
  return load_pairs<N>(args, heads.at<T>(place.batch, place.token, place.head), place.first);
}

template <class T, int N>
PHASOR_SHARED void copy_channels(const RotatedHeads::Side& side, const RotaryPlace& place) {
  using Channels = Pack<T, 2 * N>;
  const auto [batch, token, head, first] = place;
  view_as<Channels>(side.output.at<T>(batch, token, head) + (2 * first)) =
      view_as<const Channels>(side.input.at<T>(batch, token, head) + (2 * first));
}

template <class T, int N>
PHASOR_SHARED void rotate_head(const RotatedHeads& args, const RotatedHeads::Side& side,
                               const RotaryPlace& place, const Pairs<N>& in,
                               const Pairs<N>& cos_sin, Pack<float, N>& angle_gradient) {
  Pairs<N> out;
  for (int i = 0; i < N; ++i) {
    out.x[i] = (in.x[i] * cos_sin.x[i]) - (in.y[i] * cos_sin.y[i]);
    out.y[i] = (in.x[i] * cos_sin.y[i]) + (in.y[i] * cos_sin.x[i]);
  }
  if (side.rotated.data != nullptr) {
    // The derivative of a rotated (x, y) by its angle is (-y, x).
    const Pairs<N> rotated = pairs_at<T, N>(args, side.rotated, place);
    for (int i = 0; i < N; ++i) {
      angle_gradient[i] += (in.y[i] * rotated.x[i]) - (in.x[i] * rotated.y[i]);
    }
  }
  store_pairs<N>(args, side.output.at<T>(place.batch, place.token, place.head), place.first, out);
}

/// Rotates a place, and adds to its angles' gradient.
template <class T, int N>
PHASOR_SHARED void rotate_place(const RotatedHeads& args, const RotaryPlace& place,
                                const Pairs<N>& cos_sin, Pack<float, N>& angle_gradient) {
  RotaryPlace query{place.batch, place.token, place.head * args.group, place.first};
  const int64_t end = query.head + args.group;
  if (place.first < args.pairs) {
    // Both are read before either is written, so that a GPU waits for memory once.
    const Pairs<N> key_pairs = pairs_at<T, N>(args, args.key.input, place);
    Pairs<N> query_pairs = pairs_at<T, N>(args, args.query.input, query);
    rotate_head<T, N>(args, args.key, place, key_pairs, cos_sin, angle_gradient);
    while (true) {
      rotate_head<T, N>(args, args.query, query, query_pairs, cos_sin, angle_gradient);
      if (++query.head == end) break;
      query_pairs = pairs_at<T, N>(args, args.query.input, query);
    }
  } else if (args.key.input.data != args.key.output.data) {
    copy_channels<T, N>(args.key, place);
    for (; query.head < end; ++query.head) copy_channels<T, N>(args.query, query);
  }
  if (args.value.input.data != nullptr) copy_channels<T, N>(args.value, place);
}

template <int N>
PHASOR_SHARED void store_angle_gradient(const RotaryArguments& args, const RotaryPlace& place,
                                        const Pack<float, N>& gradient) {
  if (args.angle_gradient.data == nullptr || place.first >= args.heads.pairs) return;
  store<N>(args.angle_gradient.at<float>(place.batch, place.token, place.head) + place.first,
           gradient);
}

}  // namespace phasor::ops
