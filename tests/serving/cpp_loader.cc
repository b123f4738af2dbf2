// Runs one signature of a SavedModel through the C++ loader that TF Serving calls.
// Usage: cpp_loader FOLDER SIGNATURE [OP_LIBRARY] < inputs > outputs
// Both streams are a serialised NameAttrList of tensors.
#include <iostream>
#include <iterator>

#include "tensorflow/c/c_api.h"
#include "tensorflow/cc/saved_model/loader.h"
#include "tensorflow/core/framework/attr_value.pb.h"

namespace tf = tensorflow;

void Require(bool condition, absl::string_view message) {
  if (condition) return;
  std::cerr << message << std::endl;
  std::exit(1);
}

void Require(const absl::Status& status) { Require(status.ok(), status.message()); }

int main(int argc, char** argv) {
  if (argc > 3) {
    TF_Status* status = TF_NewStatus();
    TF_LoadLibrary(argv[3], status);
    Require(TF_GetCode(status) == TF_OK, TF_Message(status));
  }
  tf::SavedModelBundle bundle;
  Require(tf::LoadSavedModel(tf::SessionOptions(), tf::RunOptions(), argv[1], {"serve"}, &bundle));
  Require(bundle.GetSignatures().contains(argv[2]), "There is no such signature.");
  const tf::SignatureDef& signature = bundle.GetSignatures().at(argv[2]);

  tf::NameAttrList inputs, outputs;
  Require(inputs.ParseFromString(std::string(std::istreambuf_iterator<char>(std::cin), {})),
          "The inputs cannot be parsed.");
  std::vector<std::pair<std::string, tf::Tensor>> feeds;
  for (const auto& [name, value] : inputs.attr()) {
    Require(signature.inputs().contains(name), "There is no input " + name + ".");
    feeds.emplace_back(signature.inputs().at(name).name(), tf::Tensor());
    Require(feeds.back().second.FromProto(value.tensor()), "Input " + name + " is malformed.");
  }
  std::vector<std::string> names, fetches;
  for (const auto& [name, info] : signature.outputs()) {
    names.push_back(name);
    fetches.push_back(info.name());
  }
  std::vector<tf::Tensor> results;
  Require(bundle.session->Run(feeds, fetches, {}, &results));
  for (size_t i = 0; i < names.size(); ++i) {
    results[i].AsProtoField((*outputs.mutable_attr())[names[i]].mutable_tensor());
  }
  std::cout << outputs.SerializeAsString() << std::flush;
}
