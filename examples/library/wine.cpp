// Proves that a wine keeps its class. Usage: wine models/wine.onnx
#include <onnxverify/onnxverify.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: wine MODEL\n";
    return 2;
  }
  try {
    const auto model = onnxverify::Model::from_file(argv[1]);
    const std::vector<double> wine = {12.77, 2.39, 2.28, 19.5, 86,   1.39, 0.51,
                                      0.48,  0.64, 9.9,  0.57, 1.63, 470};
    const std::vector<double> noise = {0.05};
    const auto region = onnxverify::Region::around(wine, noise, "prove argmax(y) == 2");
    const onnxverify::Outcome outcome = onnxverify::verify(model, region);
    const bool is_proved = outcome.verdict == onnxverify::Verdict::Verified;
    std::cout << (is_proved ? "proved" : "not proved") << '\n';
    return is_proved ? 0 : 1;
  } catch (const onnxverify::Error& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
