"""Networks, ensemble rules and the predictor. Needs only torch, timm, safetensors and numpy."""
