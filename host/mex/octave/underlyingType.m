% underlyingType (X)
%
% The class of gather (X).
function name = underlyingType (X)
  if (isgpuarray (X))
    name = __warpkit__ ("type", X);
  else
    name = class (X);
  end
end
