% The array and the axis, counted from 0, for a function's optional `dim` argument. Without one, the
% axis is the first whose length is not 1. "all" makes the array a column.
function [X, axis] = along (name, X, dim, varargin)
  if (nargin < 3)
    axis = max ([find(size (X) != 1, 1), 1]) - 1;
  elseif (nargin == 3 && ischar (dim) && strcmp (dim, "all"))
    [X, axis] = deal (X(:), 0);
  elseif (nargin > 3 || ischar (dim) || isgpuarray (dim) || numel (dim) > 1)
    __warpkit__ ("refuse", [name, " with these options"]);
  elseif (isnumeric (dim) && isreal (dim) && isscalar (dim) && dim >= 1 && mod (dim, 1) == 0)
    axis = double (dim) - 1;
  else
    error ("warpkit:dim", "%s: DIM must be a positive integer", name);
  end
end
