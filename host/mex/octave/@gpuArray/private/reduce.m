% A function that is called as f (X) or f (X, dim).
function Y = reduce (name, X, varargin)
  if (any (strcmp (name, {"cumsum", "cumprod"})) && any (strcmp (varargin, "all")))
    __warpkit__ ("refuse", [name, " with these options"]);
  end
  [lines, axis] = along (name, X, varargin{:});
  if (isempty (X))
    Y = of_empty (name, X, varargin{:});
  else
    Y = __warpkit__ ("apply", name, axis, lines);
  end
end
