% existsOnGPU (G)
%
% Whether G is a gpuArray whose device has not been reset since it was made.
function answer = existsOnGPU (G)
  answer = isgpuarray (G) && __warpkit__ ("exists", G);
end
