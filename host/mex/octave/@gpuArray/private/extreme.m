% min or max, as f (X, Y), [M, I] = f (X) or [M, I] = f (X, [], dim).
function varargout = extreme (name, X, Y, varargin)
  if (nargin == 3 && nargout < 2)
    varargout{1} = elementwise (name, X, Y);
    return;
  elseif (nargin == 3 || nargout > 2 || (nargin > 3 && ! isempty (Y)))
    error ("warpkit:usage", "%s: call it as %s (X, Y) or [M, I] = %s (X, [], DIM)", name, name, name);
  end
  [lines, axis] = along (name, X, varargin{:});
  if (isempty (X))
    if (nargin > 2)
      varargin = [{[]}, varargin];
    end
    [varargout{1:nargout}] = of_empty (name, X, varargin{:});
    return;
  end
  varargout{1} = __warpkit__ ("apply", name, axis, lines);
  if (nargout > 1)
    varargout{2} = __warpkit__ ("apply", ["arg", name], axis, lines) + 1;
  end
end
