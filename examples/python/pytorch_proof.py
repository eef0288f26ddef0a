"""From a PyTorch module to a proof. Needs torch and onnxscript."""

import onnxverify
import torch

torch.manual_seed(0)
net = torch.nn.Sequential(torch.nn.Linear(4, 16), torch.nn.ReLU(), torch.nn.Linear(16, 3)).eval()
reading = torch.tensor([[0.5, -1.0, 2.0, 0.1]])

torch.onnx.export(net, (reading,), "net.onnx", verbose=False)
model = onnxverify.Model("net.onnx")
result = model.verify(onnxverify.Region.around(reading, 0.01, "prove argmax(y) stable"))
print(result.verdict, result.lower, result.upper)
