% Y = merge (mask, yes, no). As in Octave, a scalar mask is a condition, and picks a whole argument.
function Y = merge (mask, varargin)
  if (nargin != 3)
    error ("warpkit:usage", "merge: call it as merge (MASK, TVAL, FVAL)");
  elseif (! isscalar (mask))
    Y = __warpkit__ ("apply", "merge", [], mask, varargin{:});
  elseif (mask)
    Y = varargin{1};
  else
    Y = varargin{2};
  end
end
