#include "datasets/image/readers/imagenet.h"

#include <sstream>

#include "datasets/image/readers/mat_file.h"
#include "platform/core/error.h"
#include "platform/core/text.h"
#include "platform/core/unicode.h"

namespace phasor {
namespace {

/// The devkit's own ids follow no useful order, so they only lead to WordNet ids.
void read_devkit(const SideFile& meta, const SideFile& truth, ImageNetFacts& facts) {
  std::map<double, std::string> wnids;
  for (const std::vector<MatValue>& row : read_mat_structs(meta.content, "synsets", meta.path)) {
    if (row.size() < 5 || !(row[0].number > 0) || !is_wnid(row[1].text) || !row[4].number) {
      fail(
          "{}: expected synsets of an id, a WordNet id, words, a gloss and a number of children, "
          "found other fields",
          meta.path);
    }
    if (*row[4].number != 0) continue;
    wnids[*row[0].number] = row[1].text;
    facts.synsets[row[1].text] = row[2].text;
  }
  facts.validation.origin = truth.path;
  int64_t image = 0;
  for (const std::string& line : lines_of(truth)) {
    ++image;
    const auto found = wnids.find(parse_class_number(line).value_or(0));
    if (found == wnids.end()) {
      fail("{}: line {}: expected the id of a class in {}, found {:?}", truth.path, image,
           meta.path, line);
    }
    facts.validation.add(fmt::format("ILSVRC2012_val_{:08}", image), found->second, image);
  }
}

void read_synset_mapping(const SideFile& file, Synsets& synsets) {
  for (const std::string& line : lines_of(file)) {
    const std::string wnid = line.substr(0, line.find_first_of(" \t"));
    if (!is_wnid(wnid)) {
      fail("{}: expected a WordNet id and its words on each line, found {:?}", file.path, line);
    }
    synsets[wnid] = trim(std::string_view(line).substr(wnid.size()));
  }
}

/// Tiny-ImageNet's rows of a name, a WordNet id and a box. Other data sets have files of this name
/// too, so one without any WordNet id is passed over.
void read_tiny_annotations(const SideFile& file, LabelTable& table) {
  LabelTable found{file.path};
  int64_t number = 0;
  for (const std::string& line :
       lines_in(decode_text(file.content, file.path, BadBytes::Replace))) {
    ++number;
    std::string image;
    std::string wnid;
    std::istringstream(line) >> image >> wnid;
    if (is_wnid(wnid)) found.add(image, wnid, number);
  }
  if (!found.rows.empty()) table = std::move(found);
}

/// Its words.txt has all of WordNet, and its wnids.txt says which of that are classes.
void read_tiny_classes(const SideFile& classes, const SideFile& words, Synsets& synsets) {
  Synsets wordnet;
  read_synset_mapping(words, wordnet);
  for (const std::string& wnid : lines_of(classes)) {
    if (!wordnet.contains(wnid))
      fail("{}: expected WordNet ids that {} has, found {:?}", classes.path, words.path, wnid);
    synsets[wnid] = wordnet[wnid];
  }
}

}  // namespace

ImageNetFacts read_imagenet_facts(const Inventory& inventory) {
  ImageNetFacts facts;
  const auto metas = side_files_of(inventory, FileKind::DevkitMeta);
  const auto truths = side_files_of(inventory, FileKind::DevkitTruth);
  if (!truths.empty()) {
    const SideFile& truth = *truths.front();
    if (metas.empty()) {
      fail("{}: expected the devkit's meta.mat too, which says what these ids mean, found none",
           truth.path);
    }
    const auto beside =
        std::ranges::find(metas, truth.path.parent_path(),
                          [](const SideFile* file) { return file->path.parent_path(); });
    read_devkit(beside != metas.end() ? **beside : *metas.front(), truth, facts);
  } else if (const auto files = side_files_of(inventory, FileKind::KaggleSolution);
             !files.empty()) {
    const SideFile& file = *files.front();
    facts.validation = parse_label_table(decode_text(file.content, file.path), file.path);
  }
  for (const SideFile* file : side_files_of(inventory, FileKind::TinyAnnotations)) {
    if (facts.validation.rows.empty()) read_tiny_annotations(*file, facts.validation);
  }
  const auto classes = side_files_of(inventory, FileKind::TinyClasses);
  const auto words = side_files_of(inventory, FileKind::TinyWords);
  if (!classes.empty() && !words.empty())
    read_tiny_classes(*classes.front(), *words.front(), facts.synsets);
  for (const SideFile* file : side_files_of(inventory, FileKind::SynsetMapping)) {
    read_synset_mapping(*file, facts.synsets);
  }
  return facts;
}

}  // namespace phasor
