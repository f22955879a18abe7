% isgpuarray (X)
%
% Whether X is a gpuArray.
function answer = isgpuarray (X)
  answer = isa (X, "gpuArray");
end
