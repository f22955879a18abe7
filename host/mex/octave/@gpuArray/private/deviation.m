% std or var, as f (X), f (X, w) or f (X, w, dim). They divide by n for a `w` of 1, and by n - 1 for
% 0 or [].
function Y = deviation (name, X, w = 0, varargin)
  if (isgpuarray (w) || ! (isempty (w) || isequal (w, 0) || isequal (w, 1)))
    __warpkit__ ("refuse", [name, " with weights or options"]);
  end
  [lines, axis] = along (name, X, varargin{:});
  if (isempty (X))
    Y = of_empty (name, X, w, varargin{:});
  else
    Y = __warpkit__ ("apply", name, [axis, ! isequal(w, 1)], lines);
  end
end
