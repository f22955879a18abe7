% [B, mu, sigma] = gpuNormalize (A, dim), with the results on the device.
function [B, mu, sigma] = gpuNormalize (A, varargin)
  if (nargin > 2)
    error ("warpkit:usage", "gpuNormalize: call it as [B, mu, sigma] = gpuNormalize (A, dim)");
  elseif (islogical (A))
    error ("warpkit:type", "gpuNormalize: A must be single or double, not logical");
  elseif (nargin == 1)
    varargin = {"all"};
  elseif (! (isnumeric (varargin{1}) && isscalar (varargin{1})))
    error ("warpkit:dim", "gpuNormalize: dim must be a positive integer");
  end
  [lines, axis] = along ("gpuNormalize", A, varargin{:});
  B = reshape (__warpkit__ ("apply", "zscore", axis, lines), size (A));
  if (nargout > 1)
    mu = __warpkit__ ("apply", "mean", axis, lines);
  end
  if (nargout > 2)
    sigma = __warpkit__ ("apply", "std", [axis, 1], lines);
  end
end
