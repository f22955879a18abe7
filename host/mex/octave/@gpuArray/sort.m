% [S, I] = sort (X, dim, mode), where dim and mode are optional and come in either order.
function [S, I] = sort (X, varargin)
  is_mode = cellfun ("ischar", varargin);
  mode = lower (varargin(is_mode));
  if (numel (mode) > 1 || ! all (strcmp (mode, "ascend") | strcmp (mode, "descend")))
    error ("warpkit:usage", 'sort: MODE must be either "ascend" or "descend"');
  end
  [X, axis] = along ("sort", X, varargin{! is_mode});
  parameters = [axis, any(strcmp (mode, "descend"))];
  S = __warpkit__ ("apply", "sort", parameters, X);
  if (nargout > 1)
    I = __warpkit__ ("apply", "argsort", parameters, X) + 1;
  end
end
