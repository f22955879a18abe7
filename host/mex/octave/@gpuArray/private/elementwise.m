% An elementwise function that the interpreter does not hand to the compiled type.
function Y = elementwise (name, varargin)
  if (numel (varargin) != merge (strcmp (name, "logical"), 1, 2))
    __warpkit__ ("refuse", sprintf ("%s of %d arguments", name, numel (varargin)));
  end
  Y = __warpkit__ ("apply", name, [], varargin{:});
end
