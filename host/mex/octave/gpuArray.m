% G = gpuArray (A)
%
% Copies a real, full array of class single, double or logical to the GPU. Operators and functions
% of G run there, and give gpuArrays. gather copies one back.
%
% See also: gather, gpuDevice, underlyingType.
function G = gpuArray (A, varargin)
  if (nargin != 1)
    error ("warpkit:usage", "gpuArray: call it as G = gpuArray (A)");
  elseif (! (isfloat (A) || islogical (A)))
    error ("warpkit:type", "gpuArray: A must be single, double or logical, not %s", class (A));
  elseif (iscomplex (A))
    error ("warpkit:complex", "gpuArray: A must be real");
  elseif (issparse (A))
    error ("warpkit:sparse", "gpuArray: A must be full; use full (A)");
  end
  G = __warpkit__ ("upload", A);
end
