#pragma once

#include "models/convert/vision/infer_settings.h"

/// The vision towers of CLIP, SigLIP and EVA-CLIP, as transformers, timm, open_clip, LAVIS and the
/// authors store them.
namespace phasor {

/// Whose tower these tensors hold, if any. Only the `architecture` in timm's config tells a SigLIP
/// without its pooling from a plain ViT.
std::optional<VisionNames> recognise_tower(const Shapes& stored, const std::string& architecture);

/// Extracts the tower from a `whole` model, without its prefix, pooling and projection. Parameters
/// that only Phasor's ViT has get neutral values.
StoredVision tower_within(const StoredVision& whole);

/// With the heads, activation and order of norms that the published towers of its kind and width
/// have. CLIP's activation varies, and is left out.
Settings measure_tower(const StoredVision& stored);

/// How a family's authors prepare images.
Settings tower_defaults(TowerFamily family);

/// The family and settings that a name such as vit_so400m_patch14_siglip_384 has in timm.
std::optional<std::pair<TowerFamily, Json>> tower_in_timm(const std::string& architecture);

/// A UserError if either library's `config`, or the tensors, are those of SigLIP 2's NaFlex.
void refuse_naflex(const Json& config, const Shapes& stored, const std::string& source);

}  // namespace phasor
