% A function of an empty gpuArray. Its results depend on no data, and Octave has many special rules
% for their sides, so Octave's own function gives them.
function varargout = of_empty (name, X, varargin)
  if (! isempty (varargin) && strcmp (varargin{end}, "all"))
    [X, varargin{end}] = deal (X(:), 1);
  end
  [varargout{1:nargout}] = feval (name, gather (X), varargin{:});
  varargout = cellfun (@gpuArray, varargout, "UniformOutput", false);
end
