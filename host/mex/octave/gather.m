% [A, B, ...] = gather (G, H, ...)
%
% Copies gpuArrays to the host. Any other value is returned as it is.
function varargout = gather (varargin)
  if (nargin != max (nargout, 1))
    error ("warpkit:usage", "gather: there must be one result for each argument");
  end
  varargout = varargin;
  for i = find (cellfun ("isclass", varargin, "gpuArray"))
    varargout{i} = __warpkit__ ("gather", varargin{i});
  end
end
